from dropscout.cli import main

main()
