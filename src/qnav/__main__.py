from qnav.cli.main import main

main()
