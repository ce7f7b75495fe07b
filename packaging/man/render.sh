#!/bin/sh
# render.sh PAGE.scd [FILE]: prints a manual page, ending with FILE as it is.
set -eu
if [ $# -eq 1 ]; then
  exec scdoc <"$1"
fi
{
  cat "$1"
  printf '\n```\n'
  sed 's/\\/\\\\/g' "$2"
  printf '```\n'
} | scdoc
