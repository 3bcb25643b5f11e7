from bandcast.cli import main

main()
