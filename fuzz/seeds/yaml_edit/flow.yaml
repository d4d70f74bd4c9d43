a: &x "1" # one
b: {c: [d]}
