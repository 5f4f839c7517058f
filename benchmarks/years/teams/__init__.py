from years.teams import clinics, employer, fraud, issuer, lender, payer, police

YEARS = (lender.YEAR, fraud.YEAR, payer.YEAR, clinics.YEAR, police.YEAR, issuer.YEAR, employer.YEAR)
