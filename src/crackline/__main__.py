from crackline.cli.main import app

app(prog_name="crackline")
