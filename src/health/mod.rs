//! Status contracts, as a verdict, Lua or CEL. No I/O.
