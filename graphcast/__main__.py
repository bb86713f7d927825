from graphcast.cli import main

main(prog_name="graphcast")
