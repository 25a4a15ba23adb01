/*
 * The frames of a wait for Python's GIL, from the outermost. The recorder writes them, and reports look for
 * them. The last two go on with a name and "]", and are left out if the holder is not known. Saved profiles
 * have them, so they cannot change.
 */
#pragma once

#define GIL_WAIT_LABEL "[waiting for the GIL]"
#define GIL_HOLDER_LABEL "[held by "
#define GIL_HOLDER_FUNCTION_LABEL "[holder in "
