"""The minimum detectable effect, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from auditloop.audits.gaming.methods.power import MinimumDetectableEffect, PowerAnalysis, material_excess

pytestmark = pytest.mark.quick


def z_test(standard_error, **changes):
    """One-sided at 2.5%, against a rate of 0.2, where an excess of 0.05 matters."""
    effect = MinimumDetectableEffect(
        n_agents=20,
        n_reports=100,
        null_rate=0.2,
        critical_rate=0.2 + norm.isf(0.025) * standard_error,
        standard_error=standard_error,
        tau=0,
        material_excess=0.05,
        n_not_ruled_out=3,
    )
    return replace(effect, **changes)


def test_the_minimum_detectable_effect_of_a_z_test_is_2_8_standard_errors():
    assert z_test(0.03).excess == pytest.approx(2.8016 * 0.03, rel=1e-4)


def test_the_required_sample_makes_the_material_excess_just_detectable():
    effect = z_test(0.03)
    larger = z_test(0.03 / np.sqrt(effect.required_sample_multiple))
    assert not effect.is_adequate
    assert larger.excess == pytest.approx(effect.material_excess)


def test_a_material_excess_of_a_proportion_doubles_the_odds():
    rate = 0.2 + material_excess(0.2, binary=True)
    assert rate / (1 - rate) == pytest.approx(2 * 0.2 / 0.8)


def test_codes_count_by_their_reports():
    weak = z_test(0.03)
    assert PowerAnalysis([z_test(0.01, n_reports=900), weak]).is_adequate
    mostly_weak = PowerAnalysis([z_test(0.01, n_reports=200), weak])
    assert not mostly_weak.is_adequate
    assert mostly_weak.required_sample_multiple == weak.required_sample_multiple


def test_power_on_other_codes_makes_up_neither_for_a_group_nor_for_an_agent_near_a_flag():
    strong = z_test(0.01, n_reports=9000)
    weak_group = z_test(0.03, is_code_group=True)
    assert not PowerAnalysis([strong, weak_group]).is_adequate
    assert PowerAnalysis([strong, weak_group]).required_sample_multiple == weak_group.required_sample_multiple
    assert not PowerAnalysis([strong, z_test(0.01, n_near_a_flag=1)]).is_adequate
