# The simulated table that the other scripts analyse. Run every script from this folder, this one first.
set.seed(1)
n <- 160
subject <- sort(sample(70, n, replace = TRUE))
d <- data.frame(
  subject = paste0("P", subject),
  age = round(runif(70, 20, 85)[subject] + runif(n, 0, 3), 1),
  group = sample(c("a", "b", "c"), 70, TRUE, c(0.5, 0.3, 0.2))[subject],
  sex = sample(c("f", "m"), 70, TRUE)[subject],
  cohort = sample(c("x", "y", "z"), n, TRUE),
  weight = round(rgamma(n, 3), 2)
)
d$clock <- round(41 + 0.8 * (d$age - 41) - 0.008 * (d$age - 50)^2 + 2 * (d$group == "b") +
  rnorm(70, 0, 3)[subject] + rnorm(n, 0, 2 + 2 * (d$group == "c")), 3)
d$straight <- round(5 + 0.9 * d$age + rnorm(n, 0, 4), 3)
death <- rexp(n, 0.1 * exp(0.03 * (d$age - 50) + 0.08 * (d$clock - d$age)))
seen <- runif(n, 1, 20)
d$time <- ceiling(2 * pmin(death, seen)) / 2
d$event <- as.integer(death <= seen)
cells <- matrix(rgamma(3 * n, c(5, 3, 2)), n, byrow = TRUE)
d[c("epi", "fib", "ic")] <- round(cells / rowSums(cells), 3)
d$marker <- round(0.1 * (d$clock - d$age) + rnorm(n), 3)
d$ill <- rbinom(n, 1, plogis(-0.5 + 0.03 * (d$age - 50) + 0.1 * (d$clock - d$age)))
write.csv(d[sample(n), ], "stored/samples.csv", row.names = FALSE)
