"""The five audits. Each takes frames and returns tables; none touches a file or Prefect."""
