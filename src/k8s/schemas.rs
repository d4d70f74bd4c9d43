//! Kubernetes' published schemas of its stable kinds, in the form that a CRD's schema has.

use std::any::TypeId;
use std::sync::{LazyLock, OnceLock};

use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, certificates, coordination, core, discovery, events, flowcontrol,
    networking, node, policy, rbac, resource, scheduling, storage,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;
use k8s_openapi::{ClusterResourceScope, Resource};
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::Lookup;

/// The `type` of a quantity, which OpenAPI has no word for.
pub const QUANTITY: &str = "quantity";
const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// The API server takes these without a field that their schema requires, as it reads an absent field as empty.
const MAY_BE_EMPTY: [(&str, &str); 14] = [
    ("CSIDriver", "spec"),
    ("CSINode", "spec"),
    ("CSINodeSpec", "drivers"),
    ("DeviceClass", "spec"),
    ("HTTPHeader", "value"),
    ("LimitRangeSpec", "limits"),
    ("LocalObjectReference", "name"),
    ("PodFailurePolicy", "rules"),
    ("PreferredSchedulingTerm", "preference"),
    ("ResourceClaim", "spec"),
    ("SleepAction", "seconds"),
    ("Sysctl", "value"),
    ("TypedLocalObjectReference", "*"),
    ("ResourceClaimTemplateSpec", "spec"),
];
/// Fields that an earlier Kubernetes had, and the newest lacks.
const FORMER_FIELDS: [(&str, &str); 1] = [("PodSpec", "workloadRef")];

struct BuiltinKind {
    api_version: &'static str,
    name: &'static str,
    is_cluster_wide: bool,
    generate: fn() -> Value,
    schema: OnceLock<Value>,
}

impl BuiltinKind {
    fn of<T: Resource<Scope: 'static> + JsonSchema>() -> Self {
        let is_cluster_wide = TypeId::of::<T::Scope>() == TypeId::of::<ClusterResourceScope>();
        Self {
            api_version: T::API_VERSION,
            name: T::KIND,
            is_cluster_wide,
            generate: generate::<T>,
            schema: OnceLock::new(),
        }
    }
}

macro_rules! kinds {
    ($($group:ident $version:ident: $($kind:ident)*;)*) => { vec![$($(BuiltinKind::of::<$group::$version::$kind>(),)*)*] };
}

/// A CRD is left out: its schema is recursive, and `crd::schema` checks it.
static KINDS: LazyLock<Vec<BuiltinKind>> = LazyLock::new(|| {
    kinds! {
        core v1: Binding ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod
            PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount;
        admissionregistration v1: MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
            ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration;
        apiregistration v1: APIService;
        apps v1: ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet;
        autoscaling v1: HorizontalPodAutoscaler;
        autoscaling v2: HorizontalPodAutoscaler;
        batch v1: CronJob Job;
        certificates v1: CertificateSigningRequest ClusterTrustBundle PodCertificateRequest;
        coordination v1: Lease;
        discovery v1: EndpointSlice;
        events v1: Event;
        flowcontrol v1: FlowSchema PriorityLevelConfiguration;
        networking v1: IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR;
        node v1: RuntimeClass;
        policy v1: PodDisruptionBudget;
        rbac v1: ClusterRole ClusterRoleBinding Role RoleBinding;
        resource v1: DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice;
        scheduling v1: PriorityClass;
        storage v1: CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass;
    }
});

static ANY_KIND: LazyLock<Value> = LazyLock::new(
    || json!({"type": "object", PRESERVE_UNKNOWN: true, "properties": {"metadata": generate::<ObjectMeta>()}}),
);

/// For any other kind, a schema that knows only `metadata`.
pub fn of(api_version: &str, kind: &str) -> &'static Value {
    match KINDS.iter().find(|known| known.api_version == api_version && known.name == kind) {
        Some(known) => known.schema.get_or_init(known.generate),
        None => &ANY_KIND,
    }
}

pub fn metadata() -> &'static Value {
    &ANY_KIND["properties"]["metadata"]
}

/// The API version and kind of each that has a schema.
pub(super) fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    KINDS.iter().map(|kind| (kind.api_version, kind.name))
}

pub(super) fn is_cluster_wide(kind: &str) -> bool {
    KINDS.iter().any(|known| known.is_cluster_wide && known.name == kind)
}

fn generate<T: JsonSchema>() -> Value {
    let published = schemars::schema_for!(T).to_value();
    inline(&published, &T::schema_name(), &published["$defs"], true)
}

/// Replaces each `$ref` with its definition, and keeps only what the API server enforces.
fn inline(schema: &Value, type_path: &str, definitions: &Value, is_validated: bool) -> Value {
    if let Some(target) = schema["$ref"].as_str().and_then(|target| target.strip_prefix("#/$defs/")) {
        return inline(&definitions[target], target, definitions, is_validated);
    }
    let type_name = type_path.rsplit('.').next().unwrap_or_default();
    let mut inlined = json!({"type": schema["type"]});
    if type_name == "Quantity" {
        inlined["type"] = QUANTITY.into();
    } else if schema["x-kubernetes-int-or-string"] == true {
        inlined["x-kubernetes-int-or-string"] = true.into();
    } else if schema["format"] == "int32" {
        inlined["maximum"] = i32::MAX.into();
    } else if schema["items"].is_object() {
        inlined["items"] = inline(&schema["items"], "", definitions, is_validated);
        // Go decodes null as the zero value of any type.
        inlined["items"]["nullable"] = true.into();
    } else if schema["additionalProperties"].is_object() {
        inlined["additionalProperties"] = inline(&schema["additionalProperties"], "", definitions, is_validated);
    } else if schema["properties"].is_object() {
        for (name, property) in schema["properties"].entries() {
            // A new object's status is decoded, and then dropped.
            inlined["properties"][name] = inline(property, "", definitions, is_validated && name != "status");
        }
        for (_, name) in FORMER_FIELDS.iter().filter(|(owner, _)| *owner == type_name) {
            inlined["properties"][name] = json!({PRESERVE_UNKNOWN: true});
        }
        if is_validated {
            require(&mut inlined, type_name, schema["required"].texts());
        }
    } else if schema["type"] == "object" {
        inlined[PRESERVE_UNKNOWN] = true.into();
    }
    inlined
}

fn require<'a>(schema: &mut Value, type_name: &str, published: impl Iterator<Item = &'a str>) {
    let may_be_empty =
        |name: &str| MAY_BE_EMPTY.contains(&(type_name, name)) || MAY_BE_EMPTY.contains(&(type_name, "*"));
    let mut required: Vec<&str> = published.filter(|name| *name != "metadata" && !may_be_empty(name)).collect();
    // The schema leaves room for a tool to fill it in, but the API server needs it.
    if type_name == "Container" {
        required.push("image");
    }
    for name in &required {
        let property = &mut schema["properties"][name];
        match property["type"].text() {
            "string" => property["minLength"] = 1.into(),
            "array" => property["minItems"] = 1.into(),
            _ => {}
        }
    }
    schema["required"] = required.into();
}
