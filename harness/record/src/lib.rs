//! What a run found, as plain data. The runner fills a [`Run`], the reports crate stores it as a
//! run folder, and reports, comparisons and gates work from what that folder holds.

mod ablation;
mod ending;
mod events;
mod exits;
mod gates;
mod info;
mod label_order;
mod learning;
mod media;
mod metric;
mod optimize;
mod quality;
mod scores;
mod thresholds;
mod timing;

pub use ablation::*;
pub use chorus_eval::gate::Verdict;
pub use chorus_eval::{Direction, Interval, Metric};
use chorus_table::Records;
pub use ending::Ending;
pub use events::*;
pub use exits::*;
pub use gates::*;
pub use info::*;
pub use label_order::*;
pub use learning::*;
pub use media::*;
pub use metric::*;
pub use optimize::*;
pub use quality::*;
pub use scores::*;
pub use thresholds::*;
pub use timing::*;

/// The version of the run folder's format.
pub const FORMAT_VERSION: u32 = 1;

/// The data of a run folder. The report and the plots are drawn from it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub info: RunInfo,
    pub tables: Tables,
    pub scores: Scores,
    pub media: Media,
    /// The files of the models that its [attachments](RunInfo::attachments) name, by their paths in
    /// the run folder. They are stored, and not read back.
    pub weights: std::collections::BTreeMap<String, Vec<u8>>,
}

/// A variant of one of the tables' enums, spelled as the tables store it.
pub fn stored_name(variant: impl serde::Serialize) -> String {
    std::fmt::from_fn(|formatter| variant.serialize(formatter)).to_string()
}

macro_rules! tables {
    ($($name:ident: $row:ty,)+) => {
        /// Each table is stored as a CSV file of its name, with `_` as `-`.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct Tables { $(pub $name: Vec<$row>,)+ }

        impl Tables {
            /// Every table with its name.
            pub fn each(&self) -> Vec<(&'static str, &dyn Records)> {
                vec![$((stringify!($name), &self.$name),)+]
            }

            pub fn each_mut(&mut self) -> Vec<(&'static str, &mut dyn Records)> {
                vec![$((stringify!($name), &mut self.$name),)+]
            }

            /// Moves every row of `other` to the end of its table here.
            pub fn append(&mut self, mut other: Self) {
                $(self.$name.append(&mut other.$name);)+
            }
        }
    };
}

tables! {
    results: ResultRow,
    predictions: PredictionRow,
    per_class: ClassRow,
    confusion: ConfusionRow,
    comparisons: ComparisonRow,
    standings: StandingRow,
    slices: SliceRow,
    slice_members: SliceMemberRow,
    curves: CurveRow,
    events: EventRow,
    event_curves: EventCurveRow,
    sweeps: SweepRow,
    sweep_comparisons: SweepComparisonRow,
    band_snr: BandSnrRow,
    calibration: CalibrationRow,
    thresholds: ThresholdRow,
    thresholds_by_condition: ThresholdRow,
    class_curves: ClassCurveRow,
    hierarchy: HierarchyRow,
    probes: ProbeRow,
    exits: ExitRow,
    clips: ClipRow,
    latency: SetupRow,
    latency_samples: LatencySampleRow,
    speedups: SpeedupRow,
    throughput: SetupRow,
    stages: StageRow,
    time_limit: TimeLimitRow,
    gates: GateRow,
    differences: DifferenceRow,
    class_differences: ClassDifferenceRow,
    slice_differences: SliceDifferenceRow,
    changes: ChangeRow,
    ablation: AblationRow,
    diversity: DiversityRow,
    search: SearchRow,
    budget: BudgetRow,
    optimize: OptimizeRow,
    trade_offs: TradeOffRow,
    forms: FormRow,
    layers: LayerRow,
    rounds: RoundRow,
    seed_rounds: SeedRoundRow,
    similarity: SimilarityRow,
    envelopes: EnvelopeRow,
    bandwidth: BandwidthRow,
    filtered: FilteredRow,
}
