from years.teams import clinics, fraud, lender, payer, police

YEARS = (lender.YEAR, fraud.YEAR, payer.YEAR, clinics.YEAR, police.YEAR)
