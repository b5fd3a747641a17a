//! Finds the few machines that best explain failures which name many.
//!
//! A job fails if any one of its machines is bad, and rarely says which. All machines start with
//! one rate of failures for each job. Then the one that makes the record most likely is given a
//! rate of its own, and so on, for as long as that explains more than chance would. A bad
//! machine's neighbours are thus cleared by it, and by the jobs that they finished without it.

use std::collections::BTreeMap;

/// The rates no longer change much by then.
const ROUNDS: usize = 15;

/// Bounds the time. With more bad machines than this, the rest show once these are replaced.
const MOST_SINGLED_OUT: usize = 32;

#[derive(Clone)]
pub struct Fit {
    /// The failures for each job of a machine that does not stand out.
    pub usual: f64,
    /// Each machine's share of the failures.
    pub blame: Vec<f64>,
    own_rates: BTreeMap<usize, f64>,
    log_likelihood: f64,
}

impl Fit {
    /// Each failure is a list of places in `work`, which has how many jobs each machine ran.
    pub fn best(failures: &[Vec<usize>], work: &[f64]) -> Self {
        let mut part_in = vec![Vec::new(); work.len()];
        for (failure, among) in failures.iter().enumerate() {
            among.iter().for_each(|machine| part_in[*machine].push(failure));
        }
        // Of this many sound machines, about one in a hundred such clusters has one that gains as much.
        let chance = (100.0 * work.len() as f64).ln();

        let mut fit = Self::settled(failures, work, 1.0, BTreeMap::new());
        while fit.own_rates.len() < MOST_SINGLED_OUT {
            let totals = totals(failures, &fit.rates(work.len()));
            let others =
                (0..work.len()).filter(|it| !fit.stands_out(*it) && part_in[*it].len() > 1);
            let trials = others.map(|it| (it, extra_rate(&part_in[it], &totals, work[it])));
            let Some((machine, (rate, _))) = trials.max_by(|a, b| a.1.1.total_cmp(&b.1.1)) else {
                break;
            };
            let mut own_rates = fit.own_rates.clone();
            own_rates.insert(machine, fit.usual + rate);
            let next = Self::settled(failures, work, fit.usual, own_rates);
            if next.log_likelihood - fit.log_likelihood <= chance {
                break;
            }
            fit = next;
        }
        fit
    }

    pub fn stands_out(&self, machine: usize) -> bool {
        self.own_rates.contains_key(&machine)
    }

    fn rates(&self, machines: usize) -> Vec<f64> {
        (0..machines).map(|it| self.own_rates.get(&it).copied().unwrap_or(self.usual)).collect()
    }

    /// Splits each failure by its machines' rates, and works the rates out again from the shares.
    fn settled(
        failures: &[Vec<usize>],
        work: &[f64],
        usual: f64,
        own_rates: BTreeMap<usize, f64>,
    ) -> Self {
        let mut fit = Self { usual, own_rates, blame: Vec::new(), log_likelihood: 0.0 };
        for _ in 0..ROUNDS {
            let rates = fit.rates(work.len());
            let totals = totals(failures, &rates);
            fit.log_likelihood = totals.iter().map(|total| total.ln()).sum::<f64>()
                - rates.iter().zip(work).map(|(rate, work)| rate * work).sum::<f64>();
            fit.blame = vec![0.0; work.len()];
            for (among, total) in failures.iter().zip(totals) {
                among.iter().for_each(|it| fit.blame[*it] += rates[*it] / total);
            }

            let ordinary = (0..work.len()).filter(|it| !fit.stands_out(*it));
            // From one failure in one job, so that the rate is never zero.
            let (blame, jobs) =
                ordinary.fold((1.0, 1.0), |sum, it| (sum.0 + fit.blame[it], sum.1 + work[it]));
            fit.usual = blame / jobs;
            fit.own_rates.iter_mut().for_each(|(it, rate)| *rate = fit.blame[*it] / work[*it]);
        }
        fit
    }
}

/// The sum of the rates of each failure's machines.
fn totals(failures: &[Vec<usize>], rates: &[f64]) -> Vec<f64> {
    failures.iter().map(|among| among.iter().map(|it| rates[*it]).sum()).collect()
}

/// The rate that is best added to a machine with these failures, and the log-likelihood that it gains.
fn extra_rate(failures: &[usize], totals: &[f64], work: f64) -> (f64, f64) {
    let totals = || failures.iter().map(|failure| totals[*failure]);
    let rate = (0..ROUNDS).fold(failures.len() as f64 / work, |rate, _| {
        totals().map(|total| rate / (total + rate)).sum::<f64>() / work
    });
    (rate, totals().map(|total| (rate / total).ln_1p()).sum::<f64>() - rate * work)
}
