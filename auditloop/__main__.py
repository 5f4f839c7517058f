from auditloop.cli import app

app(prog_name="auditloop")
