from turnrig.cli import main

main()
