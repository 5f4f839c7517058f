"""The DAG, declared once, and two ways to run it: on Prefect, or in this process."""
