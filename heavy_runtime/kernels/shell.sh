# The shell's kernel. A request is variable assignments and code, each ended by a NUL.
#
# The code is sourced outside any function, so that what it declares lasts. It may define functions
# of any name, hence `builtin`, and may turn tracing on, hence the groups that discard stderr.

exec 97<&"$1"- 98>&"$2"-
set --
BASH_ARGV0=bash
shopt -s expand_aliases

# After an interrupt, each function and sourced file returns before its next command.
__twolane_unwind='if (( ${#BASH_SOURCE[@]} > 1 )); then builtin return 130; fi'

while
  {
    builtin trap 'builtin set -T; builtin trap "$__twolane_unwind" DEBUG' INT
    IFS= builtin read -r -d '' -u 97 __twolane_env &&
      IFS= builtin read -r -d '' -u 97 __twolane_code
  } 2>/dev/null
do
  {
    builtin trap - DEBUG
    builtin printf '\n{"begun": true}\n' >&98
  } 2>/dev/null
  for __twolane_status in 0; do # which is as far as a stray `break` gets
    builtin eval "$__twolane_env . /dev/fd/99" 99<<<"$__twolane_code" 97<&- 98>&-
    { __twolane_status=$?; } 2>/dev/null
  done
  {
    __twolane_error=null
    if ((__twolane_status)); then
      builtin printf -v __twolane_error \
        '{"name": "ExitStatus", "value": "%d", "traceback": ""}' "$__twolane_status"
    fi
    builtin printf '\n{"done": true, "error": %s}\n' "$__twolane_error" >&98
  } 2>/dev/null
done
