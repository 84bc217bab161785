//! An ensemble made from a pool of candidates, and the single changes that an ablation makes to it.

use chorus_ensemble::{Average, EnsembleSpec, MemberSpec};
use chorus_record::VariantKind;

/// An ensemble file whose members are named by their place in a pool.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    pub spec: EnsembleSpec,
    /// One for each of `spec.members`.
    pub picks: Vec<usize>,
}

pub struct Variant {
    pub kind: VariantKind,
    pub label: String,
    pub recipe: Recipe,
    /// The position of the member that scores alone, in a variant of that kind.
    pub only_member: Option<usize>,
}

impl Recipe {
    /// The members are the first of the pool, in order.
    pub fn as_written(spec: &EnsembleSpec) -> Self {
        Self { spec: spec.clone(), picks: (0..spec.members.len()).collect() }
    }

    pub fn edited(&self, edit: impl FnOnce(&mut EnsembleSpec)) -> Self {
        let mut recipe = self.clone();
        edit(&mut recipe.spec);
        recipe
    }

    /// The members at these places, as a file that lists no others would have them.
    pub fn only(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let (members, picks) = places
            .into_iter()
            .map(|place| (self.spec.members[place].clone(), self.picks[place]))
            .unzip();
        Self { spec: EnsembleSpec { members, ..self.spec.clone() }, picks }
    }

    pub fn with_equal_weights(&self) -> Self {
        self.edited(|spec| spec.members.iter_mut().for_each(|member| member.weight = 1.0))
    }

    /// For one member, whose votes or ranks would hide its scores.
    pub fn unaveraged(&self) -> Self {
        let hides = matches!(self.spec.average, Average::Vote | Average::Rank);
        self.edited(|spec| spec.average = if hides { Average::Probabilities } else { spec.average })
    }

    /// Each member alone, each left out, each rule off, each other average, and equal weights.
    /// Members are silenced, not removed, so that every variant has the same classes and windows.
    pub fn variants(&self, names: &[String]) -> Vec<Variant> {
        let (members, rules) = (&self.spec.members, &self.spec.rules);
        let mut variants = Vec::new();
        if members.len() > 1 {
            for (place, name) in names.iter().enumerate() {
                let mut recipe = self.unaveraged();
                for (other, member) in recipe.spec.members.iter_mut().enumerate() {
                    member.weight = f64::from(other == place);
                }
                let (kind, label) = (VariantKind::Alone, format!("{name} alone"));
                variants.push(Variant { kind, label, recipe, only_member: Some(place) });
            }
        }
        let mut add =
            |kind, label, recipe| variants.push(Variant { kind, label, recipe, only_member: None });
        // With two members, leaving one out is the other alone.
        if members.len() > 2 {
            for (place, name) in
                names.iter().enumerate().filter(|(place, _)| members[*place].weight > 0.0)
            {
                add(
                    VariantKind::LeftOut,
                    format!("without {name}"),
                    self.edited(|spec| spec.members[place].weight = 0.0),
                );
            }
        }
        for (place, name) in numbered(rules.iter().map(|rule| rule.name())).into_iter().enumerate()
        {
            add(
                VariantKind::RuleOff,
                format!("no {name}"),
                self.edited(|spec| _ = spec.rules.remove(place)),
            );
        }
        if rules.len() > 1 {
            add(
                VariantKind::RuleOff,
                "no rules".to_owned(),
                self.edited(|spec| spec.rules.clear()),
            );
        }
        for average in Average::ALL
            .into_iter()
            .filter(|average| members.len() > 1 && *average != self.spec.average)
        {
            add(
                VariantKind::Average,
                format!("averaged by {average}"),
                self.edited(|spec| *spec = spec.with_average(average)),
            );
        }
        if members.iter().any(|member| member.weight != members[0].weight) {
            add(VariantKind::Weights, "equal weights".to_owned(), self.with_equal_weights());
        }
        variants
    }

    /// Such as `a × 2, b; averaged by logits; smooth = [1.0, 2.0, 1.0]`, from the pool's `names`.
    pub fn describe(&self, names: &[String]) -> String {
        let member = |(member, pick): (&MemberSpec, &usize)| match member.weight {
            1.0 => names[*pick].clone(),
            weight => format!("{} × {weight}", names[*pick]),
        };
        let mut parts = vec![
            self.spec.members.iter().zip(&self.picks).map(member).collect::<Vec<_>>().join(", "),
        ];
        parts.extend((self.picks.len() > 1).then(|| format!("averaged by {}", self.spec.average)));
        for rule in &self.spec.rules {
            let table = toml::Table::try_from(rule).expect("a rule is a table");
            parts.extend(table.iter().map(|(name, settings)| format!("{name} = {settings}")));
        }
        parts.join("; ")
    }
}

/// Tells repeated names apart: `a`, `b`, `a (2)`.
pub fn numbered<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names: Vec<&str> = names.into_iter().collect();
    let number = |(place, name): (usize, &&str)| match names[..place]
        .iter()
        .filter(|earlier| *earlier == name)
        .count()
    {
        0 => (*name).to_owned(),
        earlier => format!("{name} ({})", earlier + 1),
    };
    names.iter().enumerate().map(number).collect()
}
