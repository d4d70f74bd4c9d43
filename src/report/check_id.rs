//! The table of all checks. An id is a contract with users: add to them, and never rename one.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::util::error::problem;
use crate::util::text;

macro_rules! checks {
    ($($area:ident { $($check:ident $id:literal $summary:literal)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum CheckId { $($(#[serde(rename = $id)] $check,)*)* }

        impl CheckId {
            pub const ALL: &[Self] = &[$($(Self::$check,)*)*];

            pub fn name(self) -> &'static str { match self { $($(Self::$check => $id,)*)* } }
            pub fn summary(self) -> &'static str { match self { $($(Self::$check => $summary,)*)* } }
            pub fn area(self) -> Area { match self { $($(Self::$check => Area::$area,)*)* } }
        }
    };
}

checks! {
    Pins {
        CrdDrift "crd-drift" "The chart's CRDs differ from the pinned upstream's"
        PinMismatch "pin-mismatch" "A version or a digest differs from the pin"
    }
    Webhooks {
        WebhookServiceMissing "webhook-service-missing" "A webhook's Service does not exist, or a CRD is frozen for another release"
        WebhookPort "webhook-port" "A call misses the Service's port, or the pod's"
        WebhookNoBackend "webhook-no-backend" "No pod stands behind a webhook's Service"
        WebhookCaMissing "webhook-ca-missing" "Nothing gives a webhook a CA"
        WebhookCaInvalid "webhook-ca-invalid" "A CA is unreadable, expired, or not the certificate's"
        WebhookCaConflict "webhook-ca-conflict" "A rendered caBundle is overwritten by an injector"
        WebhookBlocked "webhook-blocked" "A NetworkPolicy or an AuthorizationPolicy keeps the API server out"
        WebhookMeshTls "webhook-mesh-tls" "Istio's STRICT mTLS stands in front of a webhook"
        WebhookDeadlock "webhook-deadlock" "A webhook that fails closed intercepts its own pods, or what they need"
        WebhookRace "webhook-race" "An object is installed before the webhook that it needs is ready"
        WebhookRuleUnmatched "webhook-rule-unmatched" "A rule names a resource or version that is not served"
        ConversionPlaceholder "conversion-placeholder" "A CRD converts through a placeholder Service"
    }
    Certificates {
        CertSan "cert-san" "A certificate lacks the Service's name"
        CertRef "cert-ref" "A Certificate, Issuer or Secret is missing"
        CertNotMounted "cert-not-mounted" "The serving pod does not mount the certificate"
        CertInvalid "cert-invalid" "A certificate is unreadable, out of date, or not for its key"
        CertUnstable "cert-unstable" "A certificate changes with every render"
        CertUnverified "cert-unverified" "A certificate is known only at run time"
    }
    Crds {
        CrdInvalid "crd-invalid" "The API server would refuse a CRD, or a file in crds/ fails the install"
        CrdStatusSubresource "crd-status-subresource" "A status schema has no status subresource"
        CrdNoConditions "crd-no-conditions" "A status has no sign of health"
        StatusRbac "status-rbac" "No workload may write a status"
    }
    Resources {
        ApiRemoved "api-removed" "The Kubernetes version does not serve a built-in API"
        CrInvalid "cr-invalid" "A custom resource does not fit its CRD"
        CrUnchecked "cr-unchecked" "A custom resource's CRD is not at hand"
        RefMissing "ref-missing" "A Secret, key, role or namespace is referred to and not provided"
        ObjectInvalid "object-invalid" "The API server would refuse an object"
        ObjectDuplicate "object-duplicate" "Two objects have one name"
        HookOrder "hook-order" "A hook needs something that does not exist when it runs"
        SecretUnstable "secret-unstable" "A Secret changes with every render"
        NameTooLong "name-too-long" "A name or a label is too long"
        DuplicateKey "duplicate-key" "A key is written twice"
        ImageUndeclared "image-undeclared" "An image is missing from the chart's list"
        HookStuck "hook-stuck" "A hook blocks a retry or a sync"
        LeaderRbac "leader-rbac" "A workload elects a leader, and may not use a Lease"
        SecretPlaceholder "secret-placeholder" "A Secret has empty keys that something else fills"
        SchemaRemote "schema-remote" "A values schema needs the network"
    }
    Release {
        CrdRace "crd-race" "A custom resource is needed before its CRD exists"
        CrdDuplicate "crd-duplicate" "A CRD is installed from two places"
        CrdTooLarge "crd-too-large" "A CRD is too large for client-side apply, or for etcd"
        CrdNoUpgradePath "crd-no-upgrade-path" "Nothing upgrades the CRDs in crds/"
        CrdUnprotected "crd-unprotected" "An uninstall deletes a templated CRD"
        ReleaseTooLarge "release-too-large" "The release does not fit Helm's 1 MiB Secret"
        ValuesIgnored "values-ignored" "No template reads a value"
    }
    Umbrellas {
        PackageDuplicate "package-duplicate" "A package is enabled twice, or two own one object"
        PackageOrder "package-order" "A package needs what is not installed before it"
        PackageUnverified "package-unverified" "A package could not be checked"
    }
    Live {
        CrdDeleted "crd-deleted" "The upgrade would delete a CRD"
        CrdDataLoss "crd-data-loss" "Stored objects would lose a field, or stop validating"
        CrdDowngrade "crd-downgrade" "The live CRD is newer than the package's"
        CrdStoredVersion "crd-stored-version" "A stored version would be dropped"
        CrdOwnership "crd-ownership" "A live CRD belongs to another release, or to none"
        CrdDiffers "crd-differs" "A live CRD is not the package's"
        CrdConflict "crd-conflict" "Something else has set a field that Helm will change"
        CrdRejected "crd-rejected" "The API server refuses a CRD in a dry run"
        ObjectRejected "object-rejected" "The API server refuses an object in a dry run"
        FieldConflict "field-conflict" "Something else has set a field that the upgrade changes"
        PodSecurity "pod-security" "A namespace refuses a workload's pods"
        ServerWarning "server-warning" "The API server warns about an object"
        ReleaseStuck "release-stuck" "Helm will not upgrade the release"
        ValuesReused "values-reused" "With --reuse-values, the upgrade fails or keeps old defaults"
    }
    Changes {
        UpgradeImmutable "upgrade-immutable" "An upgrade changes a field that cannot change"
        UpgradeDeletes "upgrade-deletes" "An upgrade deletes something that holds data"
        UpgradeOwnership "upgrade-ownership" "An upgrade needs an object that the release does not own"
        UpgradeStaleCrd "upgrade-stale-crd" "An object needs a CRD that the upgrade does not deliver in time"
        UpgradeWebhookPort "upgrade-webhook-port" "An upgrade drops a port that the live webhook still calls"
        UpgradeWeakens "upgrade-weakens" "An upgrade removes a protection or adds a privilege"
        CrdAdded "crd-added" "A CRD is new"
        CrdRemoved "crd-removed" "A CRD is gone"
        CrdMoved "crd-moved" "A CRD moves between templates/, crds/ and hooks"
        ScopeChanged "scope-changed" "A CRD's scope changes"
        NamesChanged "names-changed" "A CRD's names change"
        ConversionChanged "conversion-changed" "A CRD's conversion changes"
        VersionAdded "version-added" "A version is new"
        VersionUnserved "version-unserved" "A version is no longer served"
        VersionRemoved "version-removed" "A version is gone"
        VersionDeprecated "version-deprecated" "A version is deprecated"
        StorageVersion "storage-version" "The storage version changes"
        StatusSubresource "status-subresource" "The status subresource comes or goes"
        ScaleSubresource "scale-subresource" "The scale subresource changes"
        SelectorChanged "selector-changed" "Selectable fields change"
        ColumnsChanged "columns-changed" "Printer columns change"
        FieldAdded "field-added" "A field is new"
        FieldRemoved "field-removed" "A field is gone"
        FieldRequired "field-required" "Whether a field is required changes"
        FieldType "field-type" "A field's type changes"
        FieldEnum "field-enum" "A field's allowed values change"
        FieldDefault "field-default" "A field's default changes"
        FieldBounds "field-bounds" "A field's bounds change"
        FieldPattern "field-pattern" "A field's pattern changes"
        FieldFormat "field-format" "A field's format changes"
        FieldNullable "field-nullable" "Whether a field may be null changes"
        FieldRule "field-rule" "A CEL rule changes"
        FieldLogic "field-logic" "A field's allOf, anyOf, oneOf or not changes"
        FieldMerge "field-merge" "How a list or a map merges changes"
        FieldPruning "field-pruning" "Whether unknown fields are kept changes"
        KeywordUnknown "keyword-unknown" "A keyword that crdpack does not know changes"
        PackageAdded "package-added" "An umbrella has a new package"
        PackageRemoved "package-removed" "A package is gone from an umbrella, and is uninstalled"
        PackageRenamed "package-renamed" "A package's release name or namespace changes"
        ValueRemoved "value-removed" "An upstream value is gone"
        VersionUnraised "version-unraised" "A changed chart has no higher version"
        ChangelogMissing "changelog-missing" "A new version has no changelog entry"
        ImageMissing "image-missing" "A registry lacks an image"
        MergeConflict "merge-conflict" "A local edit conflicts with upstream's"
    }
    Rehearsal {
        RehearsalFailed "rehearsal-failed" "Helm or the API server refused the release, or an object under it"
        RehearsalDataLoss "rehearsal-data-loss" "An object or a field was lost"
        RehearsalInconclusive "rehearsal-inconclusive" "Only a real cluster can tell"
    }
    Health {
        Unhealthy "unhealthy" "An object is not Healthy"
        HealthNoSignal "health-no-signal" "A kind has no sign of health"
        HealthDoubtful "health-doubtful" "A status holds an unknown word that looks like a failure"
    }
    Kptfile {
        AllowUnused "allow-unused" "An allow entry matches no finding"
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Area {
    /// From `sync --check`, `verify` and `package`.
    Pins,
    Webhooks,
    Certificates,
    Crds,
    Resources,
    Release,
    Umbrellas,
    /// From `preflight` and `apply`.
    Live,
    /// From `diff` and `bump`.
    Changes,
    /// From `rehearse`, and `--rehearse`.
    Rehearsal,
    /// From `status`.
    Health,
    Kptfile,
}

impl CheckId {
    pub fn parse(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|check| check.name() == name).ok_or_else(|| {
            let names = || Self::ALL.iter().map(|check| check.name());
            let help = match text::nearest(name, names()).or_else(|| names().find(|known| known.contains(name))) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`crdpack explain` lists the checks".to_owned(),
            };
            problem(format!("there is no check `{name}`"), help)
        })
    }

    /// Whether `verify` and `package` can raise it.
    pub fn is_raised_by_verify(self) -> bool {
        !matches!(self.area(), Area::Live | Area::Changes | Area::Rehearsal | Area::Health)
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// By name, so that a new row of the table does not reorder reports.
impl Ord for CheckId {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for CheckId {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
