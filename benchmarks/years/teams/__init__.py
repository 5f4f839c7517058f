from years.teams import fraud, lender, payer

YEARS = (lender.YEAR, fraud.YEAR, payer.YEAR)
