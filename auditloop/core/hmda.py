"""The codes of a loan/application register under the Home Mortgage Disclosure Act, from 2018 on."""

ACTIONS = {
    "1": "originated",
    "2": "approved, not accepted",
    "3": "denied",
    "4": "withdrawn",
    "5": "closed as incomplete",
    "6": "purchased from another lender",
    "7": "preapproval denied",
    "8": "preapproval approved, not accepted",
}
DENIED = "3"
NO_DECISION = ("4", "5", "6")  # of the actions
DENIAL_REASONS = {
    "1": "Debt-to-income ratio",
    "2": "Employment history",
    "3": "Credit history",
    "4": "Collateral",
    "5": "Insufficient cash",
    "6": "Unverifiable information",
    "7": "Credit application incomplete",
    "8": "Mortgage insurance denied",
    "9": "Other",
}
NO_REASON = "10"
EXEMPT_CODE = "1111"
