//! JSON Schemas of the TOML files, from the types that read them, for editors to complete keys by.

use chorus_ensemble::EnsembleSpec;
use chorus_learn::recipe::{HeadOrMatcherSpec, NetworkRecipeSpec};
use chorus_model::Card;
use chorus_model::saved::SavedCard;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, json_schema};

use crate::suite::Suite;

/// Each kind of file, with its schema.
pub fn all() -> [(&'static str, Schema); 5] {
    // Draft 7 is the one that TOML editors read.
    let generator = || SchemaSettings::draft07().into_generator();
    [
        ("suite", generator().into_root_schema_for::<Suite>()),
        ("dataset", chorus_dataset::schema(generator())),
        ("model", either::<Card, SavedCard>()),
        ("ensemble", generator().into_root_schema_for::<EnsembleSpec>()),
        ("recipe", either::<NetworkRecipeSpec, HeadOrMatcherSpec>()),
    ]
}

fn either<A: JsonSchema, B: JsonSchema>() -> Schema {
    let mut generator = SchemaSettings::draft07().into_generator();
    let forms = [generator.subschema_for::<A>(), generator.subschema_for::<B>()];
    json_schema!({ "$schema": generator.settings().meta_schema, "anyOf": forms, "definitions": generator.take_definitions(true) })
}
