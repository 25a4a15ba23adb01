# Rewrites a Firefox profile of version 66 as version 75. A cell that its flag rules out gets 1, which a reader that
# ignores the flags would take for a real index or line.
def known: . != null and . != -1;
def bit($value): if known then $value else 0 end;
def filled: map(if known then . else 1 end);

.meta.preprocessedProfileVersion = 75
| .shared |= (
  .funcTable as $funcs
  | .resourceTable.lib as $libs
  | del(.resourceTable.lib)
  | .frameTable |= (
    .lib = [.func[] | $funcs.resource[.] | if known then $libs[.] else null end]
    | .address = [range(.length) as $i | if .lib[$i] | known then .address[$i] else null end]
    | .flags = [range(.length) as $i
      | (if .inlineDepth[$i] > 0 then 1 else 0 end) + (.address[$i] | bit(2)) + (.category[$i] | bit(4))
        + (.nativeSymbol[$i] | bit(8)) + (.line[$i] | bit(16))]
    | del(.inlineDepth)
    | (.lib, .address, .category, .nativeSymbol, .line, .column, .innerWindowID) |= filled)
  | .funcTable |= (
    .flags = [range(.length) as $i
      | (if .isJS[$i] then 1 else 0 end) + (.resource[$i] | bit(4)) + (.source[$i] | bit(8))
        + (.lineNumber[$i] | bit(16))]
    | del(.isJS, .relevantForJS)
    | (.resource, .source, .lineNumber, .columnNumber) |= filled))
