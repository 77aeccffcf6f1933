from agdbg.cli.main import main

main()
