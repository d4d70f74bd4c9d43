//! Runs generated checks as Argo CD and Flux do, and compares them with `status`.

use std::collections::BTreeMap;

use mlua::{Lua, LuaOptions, LuaSerdeExt, StdLib};
use serde_json::Value;

use super::{assert_verdicts, objects_of, verdicts};
use crate::support::{Project, yaml_documents};

/// Argo CD opens the base, package and table libraries, and turns null into nil.
pub fn run_lua(script: &str, object: &Value) -> (String, String) {
    let lua = Lua::new_with(StdLib::TABLE | StdLib::PACKAGE, LuaOptions::default()).unwrap();
    let options = mlua::serde::SerializeOptions::new().serialize_unit_to_null(false).set_array_metatable(false);
    lua.globals().set("obj", lua.to_value_with(object, options).unwrap()).unwrap();
    let result: mlua::Table = lua.load(script).eval().unwrap_or_else(|error| panic!("{error}\n{object}\n{script}"));
    (result.get("status").unwrap(), result.get("message").unwrap())
}

/// The three expressions, in the order that Flux tries them, with what each means.
struct Flux(Vec<(cel::Program, &'static str)>);

impl Flux {
    fn compile(entry: &Value) -> Self {
        let order = [("inProgress", "InProgress"), ("failed", "Failed"), ("current", "Current")];
        let compile = |text| cel::Program::compile(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        Self(order.into_iter().filter_map(|(key, meaning)| Some((compile(entry[key].as_str()?), meaning))).collect())
    }

    fn run(&self, object: &Value) -> &'static str {
        let seen = object["status"]["observedGeneration"].as_i64();
        if seen.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, wanted)| seen != wanted) {
            return "InProgress";
        }
        let mut context = cel::Context::default();
        object
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| context.add_variable_from_value(name, to_cel(value)));
        for (program, meaning) in &self.0 {
            match program.execute(&context) {
                Ok(cel::Value::Bool(true)) => return meaning,
                Ok(cel::Value::Bool(false)) => {}
                // CEL cannot test for a variable, and Flux goes on waiting after an error.
                Err(_) if object.get("status").is_none() => break,
                other => panic!("{other:?} from {meaning} for {object}"),
            }
        }
        "InProgress"
    }
}

/// Kubernetes's whole numbers are signed.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().unwrap().into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map
            .iter()
            .map(|(key, item)| (key.clone(), to_cel(item)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

/// The checks that `health` writes for some CRDs, by `group_Kind`.
pub struct Checks(BTreeMap<String, (String, Flux)>);

pub fn key_of(resource: &Value) -> String {
    format!(
        "{}_{}",
        resource["apiVersion"].as_str().unwrap().split('/').next().unwrap(),
        resource["kind"].as_str().unwrap()
    )
}

impl Checks {
    pub fn generate(project: &Project, crds: &str) -> Self {
        let written = |tool| yaml_documents(&project.run(&["health", crds, "--for", tool]).ok().stdout).remove(0);
        let (argocd, flux) = (written("argocd"), written("flux"));
        let entries = flux["spec"]["healthCheckExprs"].as_array().unwrap();
        assert_eq!(entries.len(), argocd["data"].as_object().unwrap().len());
        let both = |entry: &Value| {
            let script = argocd["data"][format!("resource.customizations.health.{}", key_of(entry))].as_str().unwrap();
            (key_of(entry), (script.to_owned(), Flux::compile(entry)))
        };
        Self(entries.iter().map(both).collect())
    }

    pub fn covers(&self, resource: &Value) -> bool {
        self.0.contains_key(&key_of(resource))
    }

    #[track_caller]
    pub fn assert_agree(&self, object: &Value, verdict: &Value) {
        let (script, flux) = &self.0[&key_of(object)];
        let (health, message) = run_lua(script, object);
        assert_eq!(
            (&verdict["health"], &verdict["message"]),
            (&health.as_str().into(), &message.into()),
            "{object}\n{script}"
        );
        let expected = match health.as_str() {
            "Healthy" => "Current",
            "Degraded" => "Failed",
            _ => "InProgress",
        };
        assert_eq!(flux.run(object), expected, "{object}");
    }
}

/// Asserts that `status`, the Lua and the CEL all give each case's verdict.
#[track_caller]
pub fn assert_everywhere(project: &Project, crds: &str, cases: &[(Value, &str)]) {
    let verdicts = verdicts(project, &[crds], &objects_of(cases));
    assert_verdicts(&verdicts, cases);
    let checks = Checks::generate(project, crds);
    cases.iter().zip(&verdicts).for_each(|((object, _), verdict)| checks.assert_agree(object, verdict));
}

#[test]
fn the_sandbox_lacks_what_argo_cd_leaves_out() {
    let probe = r#"return {status = type(string) .. type(math) .. type(io), message = tostring(pcall(function() return ("a"):upper() end))}"#;
    assert_eq!(run_lua(probe, &Value::Null), ("nilnilnil".into(), "false".into()));
}
