from years.teams import clinics, fraud, lender, payer

YEARS = (lender.YEAR, fraud.YEAR, payer.YEAR, clinics.YEAR)
