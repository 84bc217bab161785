//! An ensemble made of candidates, and the variants of it that an ablation scores.

use chorus_ensemble::{Average, EnsembleSpec, MemberSpec};
use chorus_record::VariantKind;

/// An ensemble's settings, with the candidate that stands behind each member.
#[derive(Debug, Clone, PartialEq)]
pub struct EnsembleConfig {
    pub spec: EnsembleSpec,
    /// For each of `spec.members`, its index among the candidates. A cascade is one candidate.
    pub picks: Vec<usize>,
}

pub struct Variant {
    pub kind: VariantKind,
    pub label: String,
    /// The one member or rule that it keeps or drops; otherwise empty.
    pub part: String,
    pub config: EnsembleConfig,
    /// The position of the member that scores alone, in a variant of that kind.
    pub only_member: Option<usize>,
}

impl EnsembleConfig {
    /// The written members are the first candidates, in order.
    pub fn as_written(spec: &EnsembleSpec) -> Self {
        Self { spec: spec.clone(), picks: (0..spec.members.len()).collect() }
    }

    pub fn is_cascade(&self) -> bool {
        self.spec.cascade.is_some()
    }

    pub fn edited(&self, edit: impl FnOnce(&mut EnsembleSpec)) -> Self {
        let mut config = self.clone();
        edit(&mut config.spec);
        config
    }

    /// Keeps only the members at these positions.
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

    /// Replaces voting and rank averaging, which would distort a lone member's scores.
    pub fn with_plain_average(&self) -> Self {
        let hides = matches!(self.spec.average, Average::Vote | Average::Rank);
        self.edited(|spec| spec.average = if hides { Average::Probabilities } else { spec.average })
    }

    /// Each member alone, each left out, each rule off, each other average, and equal weights.
    /// Members get weight 0 and are not removed, so that every variant has the same classes and windows.
    pub fn variants(&self, names: &[String]) -> Vec<Variant> {
        let (members, rules) = (&self.spec.members, &self.spec.rules);
        let mut variants = Vec::new();
        if members.len() > 1 {
            for (place, name) in names.iter().enumerate() {
                let mut config = self.with_plain_average();
                for (other, member) in config.spec.members.iter_mut().enumerate() {
                    member.weight = f64::from(other == place);
                }
                let (kind, label) = (VariantKind::Alone, format!("{name} alone"));
                let (part, only_member) = (name.clone(), Some(place));
                variants.push(Variant { kind, label, part, config, only_member });
            }
        }
        let mut add = |kind, label, part: &str, config| {
            variants.push(Variant { kind, label, part: part.to_owned(), config, only_member: None })
        };
        // With two members, leaving one out is the other alone.
        if members.len() > 2 {
            for (place, name) in
                names.iter().enumerate().filter(|(place, _)| members[*place].weight > 0.0)
            {
                add(
                    VariantKind::LeftOut,
                    format!("without {name}"),
                    name,
                    self.edited(|spec| spec.members[place].weight = 0.0),
                );
            }
        }
        for (place, name) in numbered(rules.iter().map(|rule| rule.name())).into_iter().enumerate()
        {
            add(
                VariantKind::RuleOff,
                format!("no {name}"),
                &name,
                self.edited(|spec| _ = spec.rules.remove(place)),
            );
        }
        if rules.len() > 1 {
            add(
                VariantKind::RuleOff,
                "no rules".to_owned(),
                "",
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
                "",
                self.edited(|spec| *spec = spec.with_average(average)),
            );
        }
        if members.iter().any(|member| member.weight != members[0].weight) {
            add(VariantKind::Weights, "equal weights".to_owned(), "", self.with_equal_weights());
        }
        variants
    }

    /// Such as `a × 2, b; averaged by logits; smooth = [1.0, 2.0, 1.0]`, given the candidates' `names`.
    pub fn describe(&self, names: &[String]) -> String {
        if self.is_cascade() {
            return format!("the cascade {}", names[self.picks[0]]);
        }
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
