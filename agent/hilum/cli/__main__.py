from hilum.cli import app

app(prog_name="hilum")
