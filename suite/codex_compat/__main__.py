from codex_compat.cli import main

main(prog_name="codex-compat")
