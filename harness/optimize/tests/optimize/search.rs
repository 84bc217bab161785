//! The choice of stages.

use chorus_core::Activation;
use chorus_ensemble::StageSpec;
use chorus_optimize::{Form, Target, choose};

use crate::world::World;

const TARGET: Target = Target { max_changed: 0.01, tightest_bound: 0.004 };

#[test]
fn the_quickest_member_runs_first_and_bolder_rungs_are_faster() {
    let world = World::new(Activation::Softmax, 5, 0.2);
    let ladder = choose(&world.offer(), &[world.draw(300, 1)], TARGET).unwrap();
    assert_eq!(ladder.forms, [2, 1, 0]);
    let fresh = world.draw(500, 2);
    let speedups =
        Vec::from_iter((0..ladder.rungs()).map(|rung| world.run(&ladder, rung, &fresh).1));
    assert!(speedups.is_sorted() && speedups[ladder.candidates - 1] > 2.0, "{speedups:?}");
}

#[test]
fn a_cheaper_form_is_taken_unless_it_is_noise_or_slow_to_load() {
    let world = World::new(Activation::Softmax, 5, 0.2);
    let is_taken = |is_faithful: bool, start_up: f64| {
        let (mut offer, mut outputs) = (world.offer(), world.draw(300, 1));
        let stage =
            StageSpec { member: Some(3), model: Some("int8".into()), ..StageSpec::default() };
        offer.forms.push(Form { stage, described: offer.members[2], seconds: 2.0, start_up });
        let source = if is_faithful { outputs.clone() } else { world.draw(300, 9) };
        outputs.forms.insert(3, source.members[2].clone());
        choose(&offer, &[outputs], TARGET).unwrap().forms.contains(&3)
    };
    assert_eq!(
        [is_taken(true, 0.0), is_taken(false, 0.0), is_taken(true, 5.0)],
        [true, false, false]
    );
}
