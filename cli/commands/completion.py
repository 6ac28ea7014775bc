"""Shell completion, from typer."""

from __future__ import annotations

from typing import Annotated, Literal

from ...api.declaration import Arg, operation
from ..catalog import COMPLETION_VARIABLE, all_operations

# Bash splits words at colons, and typer's script passes the pieces on. This one splits the line at spaces only.
_BASH = r"""_babysitter_completion() {
    local line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<< "${line}x"
    local last=$(( ${#words[@]} - 1 )) IFS=$'\n'
    local word=${words[last]%x}
    COMPREPLY=( $(env COMP_WORDS="$line" COMP_CWORD=$last VARIABLE=complete_bash "$1") )
    if [[ $word == *:* && $COMP_WORDBREAKS == *:* ]]; then
        COMPREPLY=( "${COMPREPLY[@]#"${word%:*}:"}" )
    fi
}
complete -o default -F _babysitter_completion babysitter"""


@operation("completion", "reads", example="bash >> ~/.bashrc")
def completion(
    shell: Annotated[Literal["bash", "zsh", "fish", "powershell"], Arg("Your shell.", positional=True)],
) -> dict[str, str]:
    """Print the script that completes commands and flags in your shell."""
    from typer._completion_shared import get_completion_script

    script = get_completion_script(prog_name="babysitter", complete_var=COMPLETION_VARIABLE, shell=shell)
    if shell == "bash":
        script = _BASH.replace("VARIABLE", COMPLETION_VARIABLE)
    return {"shell": shell, "script": script}


def answer_shell(instruction: str) -> int:
    from typer._completion_classes import completion_init
    from typer.completion import shell_complete
    from typer.core import TyperGroup

    from ..help import Command

    completion_init()
    group = TyperGroup(commands=[Command(known) for known in all_operations()])
    return shell_complete(group, {}, "babysitter", COMPLETION_VARIABLE, instruction)
