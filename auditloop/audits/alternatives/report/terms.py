"""What the terms of the alternatives audit mean. A page explains each where it first appears."""

TERMS = {
    "impact ratio": "a group's selection rate divided by the reference group's, so that 1 is equal",
    "calibration": "whether the same score means the same outcomes in each group",
    "AUC": "how often a model ranks a good case above a bad one: 0.5 is guessing, and 1 is perfect",
}
