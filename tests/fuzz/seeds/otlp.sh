#!/bin/bash
cd "$1" || exit
printf '\010\003\022\004oops' >refusal
printf '\n\007\010\001\022\003why' >partial
printf 'Authorization=Bearer%%20token , b=%%0a,' >headers
