# The ERR trap of startup.bash reads this file when a command has ended with 141, the status of SIGPIPE. The arguments
# are the statuses of the pipe's commands. Afterwards the trap runs the code in __orchmon_last_step.
#
# With -e and pipefail, `ls | head -1` would end the script, because `head` leaves early and SIGPIPE ends `ls`. The ERR
# trap runs just before -e takes effect. So for such a pipe we switch -e off, and a DEBUG trap switches it on again
# before the next command. If that command is in a subshell, only -T takes the DEBUG trap there.
#
# A trap cannot change $?. If the pipe is the last command of a function, a subshell or the script, its 141 is handed
# on, and must be excused there too. __orchmon_excused is set for as long as $? is that 141.
#
# A loop that is part of a pipe runs in a subshell that ignores its EXIT trap, so it really exits with the 141. To tell
# its parent, a subshell keeps the file $__orchmon_file filled for as long as it has an excused 141.

# Finds the status that the pipe would have had without SIGPIPE. The last command has no reader, so its 141 is real.
__orchmon_find_real_status() {
    local last=${!#}
    if [[ $last == 141 && $# -gt 1 && -s $__orchmon_file ]]; then
        last=0
    fi
    __orchmon_status=0
    while (($# > 1)); do
        if [[ $1 != 0 && $1 != 141 ]]; then
            __orchmon_status=$1
        fi
        shift
    done
    if [[ $last != 0 ]]; then
        __orchmon_status=$last
    fi
}

__orchmon_empty_file='[[ ! -s $__orchmon_file ]] || : >| "$__orchmon_file"'

# Succeeds if the 141 is an excused one that a function, a sourced file or `eval` has handed on.
__orchmon_was_handed_on() {
    [[ -n ${__orchmon_excused-} ]] && [[ ${#BASH_SOURCE[@]} -lt $__orchmon_depth || $BASH_COMMAND == "eval "* ]]
}

__orchmon_excuse() {
    __orchmon_excused=yes __orchmon_depth=${#BASH_SOURCE[@]}
    if ((BASH_SUBSHELL)); then
        echo excused >| "$__orchmon_file" || :
    fi
    __orchmon_restore_options=set
    [[ $- == *e* ]] && __orchmon_restore_options+=" -e" || __orchmon_restore_options+=" +e"
    [[ $- == *T* ]] || __orchmon_restore_options+=" +T"
    __orchmon_last_step='set +e -T; trap "$__orchmon_debug_trap" DEBUG'
}

# Runs before each command for as long as the excuse lasts.
# This is no function, because under -T a function would set off the script's own RETURN trap.
__orchmon_debug_trap='{
    case $?:$BASH_COMMAND in
        # These hand the status on. Any other `exit` or `return` gives a status of its own, even if that is 141.
        141:exit | 141:return | 141:"exit \$?" | 141:"return \$?" | 141:"exit \"\$?\"" | 141:"return \"\$?\"") ;;
        *:"exit "* | *:"return "*) __orchmon_excused= ;;
        # A loop ends with the status of its body, although `read -r line || [ -n "$line" ]` runs in between.
        141:* | [1-9]*:"["* | [1-9]*:"test "*) ;;
        *) __orchmon_excused= ;;
    esac
    [[ -n $__orchmon_excused ]] || { trap - DEBUG; eval "$__orchmon_empty_file"; }
    eval "$__orchmon_restore_options"
    __orchmon_restore_options=
} 2>/dev/null'

# Makes the shell exit with 0 in place of an excused 141. The script's own EXIT trap still runs, and sees that 0.
__orchmon_extend_exit_trap() {
    eval "set -- $(trap -p EXIT)"
    if [[ ${3-} != *__orchmon_before_exit* ]]; then
        trap -- '{ __orchmon_before_exit $? "$__orchmon_excused" && :; } 2>/dev/null
'"${3-}"'
{ [[ -z $__orchmon_exit_with_0 ]] || exit 0; } 2>/dev/null' EXIT
    fi
}

__orchmon_before_exit() {
    __orchmon_exit_with_0=
    eval "$__orchmon_empty_file"
    if [[ $1 == 141 && -n $2 ]]; then
        __orchmon_exit_with_0=yes
        return 0
    fi
    return "$1"
}

__orchmon_find_real_status "$@"
eval "$__orchmon_empty_file"
if [[ $__orchmon_status == 0 ]] || { [[ $# == 1 ]] && __orchmon_was_handed_on; }; then
    __orchmon_excuse
    __orchmon_extend_exit_trap
else
    __orchmon_excused= __orchmon_last_step=
    # pipefail reports the last command that failed, which may be one that only met SIGPIPE.
    if [[ $- == *e* ]]; then
        __orchmon_last_step="exit $__orchmon_status"
    fi
fi
