"""Source to bytecode: `syntax` parses, `lowering` resolves names and makes IR, `inference` types it, and
`selection` and `frames` turn it into a `Program`. Nothing here touches a device."""
