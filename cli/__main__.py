from dagan.cli import main

main()
