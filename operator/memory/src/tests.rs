use std::sync::Arc;

use parking_lot::Mutex;

use super::*;

const MIB: usize = 1 << 20;

fn reserve(budget: &MemoryBudget, mebibytes: usize) -> Result<Reservation, Refusal> {
    let reservation = Reservation::new(&budget.account());
    reservation.grow(mebibytes * MIB).map(|()| reservation)
}

#[test]
fn large_work_leaves_room_for_small_and_what_can_never_fit_is_told_so() {
    let budget = MemoryBudget::new(512 * MIB);
    let large: Vec<_> = (0..100).filter_map(|_| reserve(&budget, 16).ok()).collect();
    assert_eq!(large.len(), 28);
    assert_eq!(reserve(&budget, 16).err(), Some(Refusal::Busy { needed: 16 * MIB }));
    assert!(reserve(&budget, 8).is_ok());
    assert_eq!(reserve(&budget, 385).err(), Some(Refusal::TooLarge { limit: 384 * MIB, budget: 512 * MIB }));
    drop(large);
    assert!(reserve(&budget, 384).is_ok());
}

#[test]
fn the_queue_serves_the_smallest_first_and_keeps_a_grant_for_its_owner() {
    let (budget, woken) = (MemoryBudget::new(512 * MIB), Arc::new(Mutex::new(Vec::new())));
    let first = reserve(&budget, 384).unwrap();
    let [largest, gone, smallest] = [300, 45, 50].map(|needed| {
        let (account, woken) = (budget.account(), woken.clone());
        account.queue(needed * MIB, Box::new(move || woken.lock().push(needed)));
        account
    });
    gone.leave_queue();
    assert!(woken.lock().is_empty());
    drop(first);
    assert_eq!(*woken.lock(), [50]);
    smallest.leave_queue();
    assert_eq!(*woken.lock(), [50, 300]);
    assert!(reserve(&budget, 100).is_err());
    assert_eq!(Reservation::new(&largest).grow(384 * MIB), Ok(()));
    largest.leave_queue();
    assert!(reserve(&budget, 384).is_ok() && !largest.has_queued());
}

#[test]
fn meters_reserve_their_peak_and_a_swallowed_refusal_still_fails_the_work() {
    let reservation = Arc::new(Reservation::new(&MemoryBudget::new(64 * MIB).account()));
    let one_by_one = || (0..100).try_for_each(|_| Meter::default().cover(10 * MIB));
    assert_eq!(metered(&reservation, one_by_one), Ok(Ok(())));
    assert_eq!(reservation.bytes() / MIB, 10);
    assert!(metered(&reservation, || _ = Meter::default().cover(100 * MIB)).is_err());
    assert_eq!(Meter::default().cover(100 * MIB), Ok(()));
}
