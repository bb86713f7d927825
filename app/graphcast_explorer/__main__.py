from graphcast_explorer.launch import main

main(prog_name="graphcast-explorer")
