from affectbench.cli import main

main()
