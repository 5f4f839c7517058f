"""What every layer shares: errors, column roles, periods, findings and results."""
