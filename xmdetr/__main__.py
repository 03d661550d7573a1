from xmdetr.cli import main

main()
