//! What a GitOps repository or an umbrella chart asks its controllers to install.

pub mod argocd;
pub mod declared;
pub mod flux;
pub mod umbrella;
