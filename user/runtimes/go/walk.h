/* Go's frames are native, so it has no walk. */
#pragma once
