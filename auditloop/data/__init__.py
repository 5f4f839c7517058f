"""Reading, typing and validating tables, and the data of the demo."""
