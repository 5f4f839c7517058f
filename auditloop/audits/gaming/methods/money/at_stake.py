"""The money at stake: the excess cases times the uplift, and never more than the agent was paid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.intervals import scaled
from auditloop.audits.gaming.methods.money.claim_uplift import claim_uplift
from auditloop.audits.gaming.methods.money.code_uplift import code_uplift
from auditloop.audits.gaming.methods.money.excess_cases import ScopeExcess
from auditloop.audits.gaming.methods.money.outcome_uplift import outcome_uplifts
from auditloop.audits.gaming.methods.money.uplift import Uplift
from auditloop.stats.estimate import Estimate
from auditloop.stats.mover import mover_product
from auditloop.stats.proportions import share


@dataclass(frozen=True)
class MoneyAtStake:
    """Of one scope. Arrays are agents by outcomes, and hold NaN where nothing is known."""

    excess_cases: Estimate
    uplift: Uplift
    payment: Estimate

    def withheld(self, is_withheld: np.ndarray) -> "MoneyAtStake":
        """Without a payment there."""
        factor = np.where(is_withheld, np.nan, 1)
        return replace(self, payment=scaled(self.payment, factor))


def money_at_stake(excesses: Sequence[ScopeExcess], table: EncodedTable) -> list[MoneyAtStake]:
    """The scopes of one peer group have the same agents, and are priced together."""
    money = {}
    by_group = defaultdict(list)
    for position, excess in enumerate(excesses):
        if excess.comparison.has_expected:
            by_group[excess.scope.group].append(position)
        else:
            unknown = Uplift.flat(excess.scope.full())
            money[position] = _priced(excess, unknown)
    for positions in by_group.values():
        group = [excesses[position] for position in positions]
        priced = _of_peer_group(group, table)
        money.update(zip(positions, priced, strict=True))
    return [money[position] for position in sorted(money)]


def _of_peer_group(group: Sequence[ScopeExcess], table: EncodedTable) -> list[MoneyAtStake]:
    has_payments = table.encoder.config.has_payments
    priced = []
    uplifts = _uplifts(group, table)
    for excess, uplift in zip(group, uplifts, strict=True):
        if has_payments:
            uplift = _net_of_refunds(uplift, excess)
        money = _priced(excess, uplift)
        if has_payments:
            money = _capped_at_reports(money, excess)
        priced.append(money)
    if has_payments:
        return _capped_at_total(priced, group)
    return priced


def _uplifts(group: Sequence[ScopeExcess], table: EncodedTable) -> list[Uplift]:
    config = table.encoder.config
    if config.paid and config.outcomes:
        return outcome_uplifts(group, table)
    codes = table.encoder.codes
    uplifts = []
    for excess in group:
        is_priced = config.has_payments and excess.comparison.own_test
        if is_priced and codes and codes.are_claims:
            uplifts.append(claim_uplift(excess, table))
        elif is_priced:
            uplifts.append(code_uplift(excess))
        else:
            stated = excess.scope.full(config.payment or np.nan)
            uplifts.append(Uplift.flat(stated))
    return uplifts


def _net_of_refunds(uplift: Uplift, excess: ScopeExcess) -> Uplift:
    """It is at most the agent's own price of a report, and falls with the refunds that match no line."""
    payments = excess.payments
    refunded_share = share(payments.refunded, payments.paid)
    kept_share = 1 + np.nan_to_num(refunded_share)
    kept_share = kept_share.clip(min=0)
    value, low, high = uplift.amount
    if excess.scope.binary:
        ceiling = np.nan_to_num(payments.unit_price, nan=np.inf)
        value = np.minimum(value, ceiling)
        low = np.minimum(low, ceiling)
    return replace(
        uplift,
        amount=scaled(Estimate(value, low, high), kept_share),
        level_step=uplift.level_step * kept_share,
    )


def _priced(excess: ScopeExcess, uplift: Uplift) -> MoneyAtStake:
    cases = scaled(excess.cases, uplift.volume)
    payment = mover_product(cases, uplift.amount)
    least = np.where(excess.is_flagged, 0, -np.inf)
    payment = Estimate(*np.maximum(payment, least))
    return MoneyAtStake(cases, uplift, payment)


def _capped_at_reports(money: MoneyAtStake, excess: ScopeExcess) -> MoneyAtStake:
    """A flag's money is at most what its reports were paid.

    A case whose payment is not known counts as the agent's average one. With none known, there is no figure.
    """
    payments = excess.payments
    net_paid = payments.paid + payments.refunded
    net_price = share(net_paid, payments.units)
    n_reports = excess.comparison.sums.reports.outcome
    paid = net_price.clip(min=0) * n_reports
    ceiling = np.where(excess.is_flagged, paid, np.inf)
    payment = Estimate(*np.minimum(money.payment, ceiling))
    return replace(money, payment=payment)


def _capped_at_total(priced: Sequence[MoneyAtStake], group: Sequence[ScopeExcess]) -> list[MoneyAtStake]:
    """The money of an agent's flags together is at most all that it was paid. They are scaled down alike."""
    scope = group[0].scope
    n_agents = scope.n_agents
    paid = np.full(n_agents, np.nan)
    at_stake = np.zeros(n_agents)
    at_stake_high = np.zeros(n_agents)
    for money, excess in zip(priced, group, strict=True):
        paid = np.fmax(paid, _total_paid(excess))
        of_flags = scaled(money.payment, excess.is_flagged)
        at_stake += np.nansum(of_flags.value, axis=1)
        at_stake_high += np.nansum(of_flags.high, axis=1)
    factor = np.fmin(share(paid, at_stake), 1)
    headroom = (paid - at_stake).clip(min=0)
    upper_margin = at_stake_high - at_stake
    margin_factor = np.fmin(share(headroom, upper_margin), 1)
    capped = []
    for money, excess in zip(priced, group, strict=True):
        capped.append(_flags_scaled(money, excess.is_flagged, factor, margin_factor))
    return capped


def _total_paid(excess: ScopeExcess) -> np.ndarray:
    payments = excess.payments
    mean_paid = share(payments.net_paid, payments.n_paid)
    weight = excess.comparison.sums.reports.weight
    return mean_paid.clip(min=0) * weight[:, 0]


def _flags_scaled(
    money: MoneyAtStake,
    is_flagged: np.ndarray,
    factor: np.ndarray,
    margin_factor: np.ndarray,
) -> MoneyAtStake:
    """The factors are by agent: one for the money and the uplift, and one for the upper margin of the money."""
    factor = np.where(is_flagged, factor[:, None], 1)
    value, low, high = money.payment
    margin = (high - value) * margin_factor[:, None]
    value = value * factor
    payment = Estimate(
        value=value,
        low=low * factor,
        high=np.where(is_flagged, value + margin, high),
    )
    uplift = money.uplift
    amount = scaled(uplift.amount, factor)
    amount = amount._replace(high=uplift.amount.high)
    return MoneyAtStake(
        excess_cases=money.excess_cases,
        uplift=replace(uplift, amount=amount),
        payment=payment,
    )
