# Bash reads this file before a job's script, because BASH_ENV names it. It uses nothing that macOS's bash 3.2 lacks.

# Without this, a failure inside $(...) would not end it. Bash has the option from 4.4 on.
shopt -s inherit_errexit 2>/dev/null || :

# Status 141 means SIGPIPE. sigpipe.bash explains what happens then, and is read only when it is needed.
# The trap discards its stderr, so that it does not show under `set -x`.
__orchmon_on_sigpipe() { . "${BASH_SOURCE[0]%/*}/sigpipe.bash"; }
__orchmon_file=$ORCHMON_SIGPIPE_FILE
unset ORCHMON_SIGPIPE_FILE
set -o errtrace
trap '{ case $? in 141)
    eval "trap - DEBUG; __orchmon_on_sigpipe" "${PIPESTATUS[@]}"; eval "$__orchmon_last_step"
esac; } 2>/dev/null' ERR

# The script, and the programs that it starts, get the BASH_ENV that they would have had.
if [[ -n ${ORCHMON_BASH_ENV-} ]]; then
    BASH_ENV=$ORCHMON_BASH_ENV
    unset ORCHMON_BASH_ENV
    [[ ! -r $BASH_ENV ]] || . "$BASH_ENV"
else
    unset BASH_ENV
fi
