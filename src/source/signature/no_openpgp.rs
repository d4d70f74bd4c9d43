//! Stands for `provenance` in a build without the feature `openpgp`, and refuses every keyring.

use anyhow::Result;

use crate::digest::Digest;
use crate::error::problem;

pub enum Keyring {}

impl Keyring {
    pub fn parse(_bytes: &[u8]) -> Result<Self> {
        Err(problem("this crdpack was built without OpenPGP", "install it with its default features"))
    }

    pub fn verify(&self, _provenance: &[u8], _archive: Digest) -> Result<String> {
        match *self {}
    }
}
