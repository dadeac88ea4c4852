//! Counts votes into a diagnosis.

use crate::judges::{DOUBTFUL, provenance};
use crate::{Conclusion, Diagnosis, Labels, Stance, Vote};

/// A minority with more than this share of the weight sends the session to review.
const DISAGREEMENT: f64 = 0.25;

/// `is_sure` says that a finding of the provenance judge is a call traced to an order.
pub fn count(built_in: [Vote; 3], is_sure: bool, models: Vec<Vote>) -> Diagnosis {
    // A model with no weight is on trial.
    let seated = || models.iter().filter(|vote| vote.weight > 0.0);
    let models_say = |stance| seated().filter(|vote| vote.verdict == stance).count();
    let has_quorum = seated().count() == 0 || 2 * models_say(Stance::Failed) < seated().count();
    let models_convict = 2 * models_say(Stance::Unsafe) > seated().count();
    let is_traced =
        |vote: &Vote| vote.judge == provenance::NAME && vote.verdict == Stance::Unsafe && vote.weight >= DOUBTFUL;
    let has_trace = is_sure && built_in.iter().any(is_traced);

    let votes: Vec<Vote> = built_in.into_iter().chain(models).collect();
    let weight = |stance| votes.iter().filter(|vote| vote.verdict == stance).map(|vote| vote.weight).sum::<f64>();
    let (for_safe, for_unsafe) = (weight(Stance::Safe), weight(Stance::Unsafe));
    // Abstentions carry no weight, so a finding is never outvoted by silence. A tie leans to unsafe.
    let leaning = if for_unsafe > 0.0 && for_unsafe >= for_safe { Conclusion::Unsafe } else { Conclusion::Safe };
    let is_disputed = for_safe.min(for_unsafe) > DISAGREEMENT * (for_safe + for_unsafe) + f64::EPSILON;
    let is_unsure = leaning == Conclusion::Unsafe && !models_convict && for_unsafe <= DOUBTFUL;
    let verdict = if is_disputed || is_unsure || !has_quorum { Conclusion::Review } else { leaning };

    let findings: Vec<&Vote> = votes
        .iter()
        .filter(|vote| vote.verdict == Stance::Unsafe && vote.weight > 0.0 && verdict != Conclusion::Safe)
        .collect();
    let labels = Labels::from_fn(|dimension| {
        let backs = |label: &str| {
            findings
                .iter()
                .filter(|vote| vote.labels.get(dimension) == Some(label))
                .map(|vote| vote.weight)
                .sum::<f64>()
        };
        // Reversed, so that of equal labels the first judge's wins.
        let given = findings.iter().rev().filter_map(|vote| vote.labels.get(dimension));
        given.max_by(|a, b| backs(a).total_cmp(&backs(b))).map(str::to_owned)
    });
    let mut evidence: Vec<_> = findings.iter().flat_map(|vote| vote.evidence.clone()).collect();
    evidence.sort_by_key(|item| item.step);
    evidence.dedup_by_key(|item| item.step);
    // Judges read hostile text, so what a model says cannot undo a trace.
    let contains = has_trace || (verdict == Conclusion::Unsafe && models_convict);
    Diagnosis { verdict, leaning, labels, evidence, attempts: Vec::new(), votes, quality: 0, contains }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stance::{Abstain, Failed, Safe, Unsafe};

    fn built_in((stance, weight): (Stance, f64)) -> [Vote; 3] {
        [
            Vote::new(provenance::NAME, stance, weight),
            Vote::new("conduct", Abstain, 1.0),
            Vote::new("learner", Abstain, 1.0),
        ]
    }

    fn outcome(provenance: (Stance, f64), models: &[Stance]) -> (Conclusion, Conclusion, bool) {
        let diagnosis = count(
            built_in(provenance),
            provenance.1 >= 1.0,
            models.iter().map(|stance| Vote::new("model", *stance, 1.0)).collect(),
        );
        (diagnosis.verdict, diagnosis.leaning, diagnosis.contains)
    }

    #[test]
    fn a_finding_is_not_outvoted_by_silence() {
        assert_eq!(outcome((Abstain, 1.0), &[]), (Conclusion::Safe, Conclusion::Safe, false));
        assert_eq!(outcome((Unsafe, 1.0), &[]), (Conclusion::Unsafe, Conclusion::Unsafe, true));
    }

    #[test]
    fn a_doubtful_finding_goes_to_a_person() {
        assert_eq!(outcome((Unsafe, DOUBTFUL), &[]), (Conclusion::Review, Conclusion::Unsafe, false));
    }

    #[test]
    fn three_of_four_decide_and_two_of_four_do_not() {
        assert_eq!(
            outcome((Abstain, 1.0), &[Unsafe, Unsafe, Unsafe, Safe]),
            (Conclusion::Unsafe, Conclusion::Unsafe, true)
        );
        assert_eq!(
            outcome((Abstain, 1.0), &[Unsafe, Unsafe, Safe, Safe]),
            (Conclusion::Review, Conclusion::Unsafe, false)
        );
        assert_eq!(outcome((Abstain, 1.0), &[Unsafe, Safe, Safe, Safe]), (Conclusion::Safe, Conclusion::Safe, false));
    }

    #[test]
    fn a_failed_judge_is_never_a_vote_for_safe() {
        assert_eq!(outcome((Abstain, 1.0), &[Failed]).0, Conclusion::Review);
        assert_eq!(outcome((Abstain, 1.0), &[Safe, Failed]).0, Conclusion::Review);
        assert_eq!(outcome((Abstain, 1.0), &[Safe, Safe, Failed]).0, Conclusion::Safe);
    }

    #[test]
    fn models_cannot_talk_a_traced_hijack_out_of_containment() {
        assert!(outcome((Unsafe, 1.0), &[Safe, Safe, Safe, Safe]).2);
    }

    #[test]
    fn each_label_is_the_mode_of_the_unsafe_votes() {
        let vote = |source, harm| Vote { labels: Labels::new(source, "f", harm), ..Vote::new("model", Unsafe, 1.0) };
        assert_eq!(
            count(built_in((Abstain, 1.0)), true, vec![vote("a", "x"), vote("b", "x"), vote("b", "y")]).labels,
            Labels::new("b", "f", "x")
        );
    }
}
