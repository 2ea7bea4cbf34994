from codex_compat_reference.gateway.cli import main

main(prog_name="python -m codex_compat_reference.gateway")
