#!/bin/bash
# Seeds for the Firefox reader: the profiles of the other tests.
set -eu
cp "$(dirname "$0")"/../../fixtures/{saved-v1,saved-v1-wall,saved-v1-values,traced-v48}.json "$1"
