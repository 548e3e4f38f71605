from symmdl.cli import main

main()
