# survival and maxstat on the simulated table, whose times are heavily tied.
source("common.R")
library(survival)
d$eaa <- resid(lm(clock ~ age, d)) / 5
both <- c(FALSE, TRUE)

store(over_grid(options_grid(age = names(age_term), strata = both, weighted = both, clustered = both), function(o) {
  d$w <- if (o$weighted) d$weight else 1
  robust <- o$weighted || o$clustered
  d$unit <- if (o$clustered) d$subject else seq_len(nrow(d))
  fit <- function(first) {
    terms <- c(first, age_term[[o$age]], "sex", if (o$strata) "strata(cohort)", if (robust) "cluster(unit)")
    coxph(reformulate(terms, "Surv(time, event)"), d, weights = w, x = TRUE, control = coxph.control(eps = 1e-11))
  }
  linear <- fit("eaa")
  d$curve <- residuals(lm(spline(d$eaa) ~ d$eaa))[, 1:2]
  curved <- fit(c("curve", "eaa"))
  at_linear <- coxph(Surv(time, event) ~ curved$x + strata(if (o$strata) cohort else 0 * age), d, weights = w, robust = FALSE,
    init = c(0, 0, coef(linear)), iter.max = 0)
  information <- solve(vcov(at_linear))
  u <- rowsum(d$w * resid(at_linear, "score", weighted = FALSE), d$unit)
  efficient <- u[, 1:2] - u[, -(1:2), drop = FALSE] %*% solve(information[-(1:2), -(1:2)], information[-(1:2), 1:2])
  score <- colSums(efficient) %*% solve(crossprod(efficient), colSums(efficient))
  data.frame(
    hazard_ratio = exp(coef(linear)[1]), std_error = sqrt(vcov(linear)[1, 1]),
    concordance_gain = linear$concordance[["concordance"]] - fit(NULL)$concordance[["concordance"]],
    proportional_hazards = if (robust) NA else cox.zph(linear)$table[1, "chisq"],
    non_linearity = if (robust) score else 2 * (curved$loglik[2] - linear$loglik[2])
  )
}), "cox")

scan <- function(method) maxstat::maxstat.test(Surv(time, event) ~ round(5 * eaa), d, smethod = "LogRank", pmethod = method, minprop = 0.2, maxprop = 0.8, B = 1e5)
set.seed(1)
store(data.frame(cutoff = scan("none")$estimate, statistic = scan("none")$statistic, lausen_1992 = scan("Lau92")$p.value,
  lausen_1994 = scan("Lau94")$p.value, permutation = scan("condMC")$p.value), "maxstat")

# The adjusted scan, written out with one regression per cutoff.
null <- coxph(Surv(time, event) ~ spline(age) + sex + strata(cohort), d)
breslow <- coxph(Surv(time, event) ~ offset(predict(null, reference = "sample")) + strata(cohort), d, ties = "breslow")
store(do.call(rbind, lapply(sort(d$eaa)[32:128], function(cutoff) {
  d$high <- d$eaa > cutoff
  s <- resid(lm(high ~ spline(age) + sex + cohort, d)) * resid(breslow)
  ratio <- coxph(Surv(time, event) ~ high + spline(age) + sex + strata(cohort), d)
  data.frame(cutoff = 5 * cutoff, statistic = abs(sum(s)) / sqrt(sum(s^2)), hazard_ratio = exp(coef(ratio)[1]), std_error = sqrt(vcov(ratio)[1, 1]))
})), "adjusted_scan")

medians <- summary(survfit(Surv(time, event) ~ group, d, conf.type = "log-log"))$table
store(data.frame(estimate = medians[, "median"], conf_low = medians[, "0.95LCL"], conf_high = medians[, "0.95UCL"],
  events = medians[, "events"], logrank = survdiff(Surv(time, event) ~ group, d)$chisq), "kaplan_meier")
