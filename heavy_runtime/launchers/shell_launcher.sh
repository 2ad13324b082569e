# The shell starts beside the job's code, so that it knows it as main.sh in `$0` and in messages.
# The code's first line then sources this file.
cd /workspace || exit
unset OLDPWD
