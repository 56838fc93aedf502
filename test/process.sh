# shellcheck shell=bash
# Transom as a guest: the programs in process/. Part of ./run, which explains the notation.
