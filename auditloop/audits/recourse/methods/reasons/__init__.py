"""The principal reasons of each refusal, and what would have been enough.

`reference` picks the accepted people with whom the refused are compared. `points_lost` ranks each person's features
against them. `single_changes` and `joint_changes` find what the model would have accepted, and `explain` runs these on
a partition.
"""
