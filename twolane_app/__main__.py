from twolane_app.cli import main

main()
